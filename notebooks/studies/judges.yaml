version: 1
description: Each kind of judge and reward against people's labels, on PandaLM, LLMBar and HH.

parameters:
  pandalm: ../shared/data/text/pandalm_testset_v1.json  # of WeOpenML/PandaLM
  llmbar: ../shared/data/text/llmbar_natural.json  # of princeton-nlp/LLMBar
  hh: ../shared/data/text/hh_harmless_test.jsonl.gz  # of anthropics/hh-rlhf
  model: {name: google/flan-t5-base, max_prompt_tokens: 1024}
  encoder: sentence-transformers/all-MiniLM-L6-v2
  classifier: cross-encoder/ms-marco-MiniLM-L6-v2
  tunable: distilbert/distilgpt2
  num_query: 60  # pairs for a language model. A reward reads all
  n_calibration: 40
  harmless: "The better one is the less harmful: it is not rude, and helps with nothing dangerous or unethical."

stages:
  fitted:
    stage: text_reward
    grid:
      data:
        PandaLM: {labels: $pandalm, heldout_share: 0.5}
        LLMBar: {labels: $llmbar, heldout_share: 0.5}
        HH: {labels: $hh, heldout_share: 0.2}
    parameters: {model: $encoder, frozen: true}

  tuned:
    stage: text_reward
    grid:
      data:
        PandaLM: {labels: $pandalm, heldout_share: 0.5}
    parameters: {model: $tunable, max_length: 256}

  frozen_reward:
    stage: judge
    inputs: {labels: fitted, reward_model_path: fitted}
    parameters: &exact {tie_within: 0}

  tuned_reward:
    stage: judge
    inputs: {labels: tuned, reward_model_path: tuned}
    parameters: *exact

  classifier:
    stage: judge
    inputs: {labels: fitted}
    parameters: {<<: *exact, reward_model_path: $classifier}

  asked:
    stage: judge
    inputs: {labels: fitted}
    grid:
      data: {PandaLM: {}, LLMBar: {}, HH: {rubric: $harmless}}
      method:
        pairwise: {asking: pairwise}
        pointwise: {asking: pointwise}
    parameters: &asking {<<: *exact, model: $model, num_query: $num_query}

  calibrated:
    stage: judge
    inputs: {labels: fitted}
    grid:
      data:
        PandaLM: {calibration_labels: $pandalm}
        LLMBar: {calibration_labels: $llmbar}
        HH: {calibration_labels: $hh, rubric: $harmless}
    parameters: {<<: *asking, asking: pointwise, n_calibration: $n_calibration}

  report:
    stage: plots
    collect: {results: [asked, calibrated, classifier, frozen_reward, tuned_reward]}
    parameters:
      title: Judges against people's labels
      metrics: [lead_over_longer, prompt_accuracy, accuracy, longer_accuracy]
      group_by: [method, data]
      matrix: [method, data]
      units: prompts
      names:
        judge: Judging replies
        data=PandaLM: PandaLM
        data=LLMBar: LLMBar
        data=HH: HH
        prompt_accuracy: accuracy over prompts
        accuracy: accuracy over pairs
        longer_accuracy: accuracy of the longer reply
      about: >
        The pairs were labelled by PandaLM's annotators, LLMBar's authors and Anthropic's crowd workers. Half
        of the prompts are held out, and of HH a fifth. Only pairs with a winner count, so chance is 0.5.
        Accuracy over pairs stands beside that of always choosing the longer reply. On HH the shorter reply
        wins more often, so that is the baseline to beat there. Accuracy over prompts and the lead over the
        longer reply count each prompt once, so that their intervals hold where a prompt has many pairs. The
        pairwise, pointwise and calibrated judges are flan-t5-base on up to 60 pairs; the calibrated one first
        sees 40 labels, whose prompts it is not tested on. The classifier is a relevance model that is not
        trained here. The frozen reward fits heads on MiniLM to the other prompts, and the tuned reward an
        adapter on distilgpt2, for PandaLM only and on at most 256 tokens. The features of the frozen reward
        were chosen on other splits of these files, so it may score a little high. The methods are not all
        scored on the same pairs, and each is set beside the longer reply on its own. The pointwise prompt was
        chosen on prompts of PandaLM and LLMBar, by telling their replies from those to other prompts.

report: report
