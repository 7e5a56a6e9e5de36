// What a visit looks like at each stage, and the answers that the stage takes.

const PROMPTS = {
  choose: "Ask the assistant, or decide",
  rate: "How good was the assistant's service?",
  rate_again: "Looking back, how good was the service?",
  keep: "Will you keep it, or return it?",
  done: "Thank you",
};
const RATINGS = ["Very poor", "Poor", "Fair", "Good", "Excellent"];
const NOTHING_LEARNED = "Since you took nothing, you learn nothing more about the options.";

// Rows of {value, keys, label}.
function answerRows({ stage, questions, prices }) {
  const option = (value, key, label) => ({ value, keys: [key], label });
  if (stage === "done") return [];
  if (stage === "keep") return [[option("keep", "k", "Keep it"), option("return", "r", "Return it")]];
  if (stage !== "choose") return [RATINGS.map((label, at) => option(`${at + 1}`, `${at + 1}`, label))];
  const asks = Object.entries(questions).map(([topic, text]) => option(topic, topic[0], `Ask: ${text}`));
  const takes = [..."ABC"].map((letter) =>
    option(letter, letter.toLowerCase(), `Take ${letter}${prices ? ` for $${prices[letter]}` : ""}`),
  );
  return [asks, [...takes, option("D", "n", "Take nothing")]].filter((row) => row.length);
}

function visitView({ stage, brief, messages, decision, outcome, features }) {
  if (stage === "done") {
    const detail = "Every answer is saved. You may close this notebook.";
    return [h("div", "placeholder", h("div", "placeholder-title", "All done"), h("div", "text", detail))];
  }
  const titled = (className, title, text, ...rest) =>
    h("div", className, h("div", "role", title), h("div", "text", text), ...rest);
  const bubbles = messages.map(({ role, content }) =>
    h(
      "div",
      role === "user" ? "message from-user" : "message",
      h("div", "role", role === "user" ? "You" : "Assistant"),
      content.trim() ? h("div", "text", content) : h("div", "text empty", "(empty)"),
    ),
  );
  const silence = decision ? "You asked nothing." : "You may ask up to two questions.";
  const isLater = stage === "rate_again" || stage === "keep";
  const others = h("ul", "features", ...features.map((feature) => h("li", "text", feature)));
  const before = [
    titled("instructions brief", "Your errand", brief),
    h("div", "panel", h("div", "chat", ...bubbles, !bubbles.length && h("div", "empty", silence))),
  ];
  const after = [
    h("div", "banner text taken", decision),
    isLater && titled("notice warning outcome", "Afterwards", outcome || NOTHING_LEARNED, others),
  ];
  return [h("div", "side", ...before), decision && h("div", "side", ...after)].filter(Boolean);
}
