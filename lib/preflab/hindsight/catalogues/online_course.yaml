# The price bands are those of Liang et al.'s code.
version: 1
role: You advise learners on online courses.
categories:
  data science course:
    prices: {high: [1500, 2000], mid: [700, 1000], low: [200, 400]}
    features: [real datasets, SQL practice, statistics refreshers, graded notebooks, team contests, charting lessons, weekly tutoring, capstone projects]
  finance course:
    prices: {high: [1500, 2000], mid: [700, 1000], low: [200, 400]}
    features: [trading simulations, spreadsheet models, tax modules, valuation drills, market data, analyst talks, ethics training, university credit]
  web development course:
    prices: {high: [1200, 1700], mid: [600, 900], low: [150, 350]}
    features: [code reviews, free hosting, pair programming, mock interviews, database lessons, accessibility audits, starter templates, lifetime access]
  business course:
    prices: {high: [1800, 2500], mid: [900, 1300], low: [300, 500]}
    features: [case studies, pitch coaching, alumni networks, negotiation games, founder mentors, accounting basics, evening classes, company visits]
  design course:
    prices: {high: [1000, 1400], mid: [500, 800], low: [150, 300]}
    features: [portfolio critiques, software licences, typography lessons, client briefs, colour theory, animation modules, user testing, student shows]
  cybersecurity course:
    prices: {high: [1600, 2200], mid: [800, 1200], low: [250, 450]}
    features: [virtual labs, incident drills, exam vouchers, forensics modules, cryptography lessons, threat reports, compliance training, job placement]
  cloud computing course:
    prices: {high: [1600, 2200], mid: [800, 1200], low: [250, 450]}
    features: [server credits, container labs, migration projects, cost planning, vendor badges, network lessons, monitoring practice, office hours]
  marketing course:
    prices: {high: [1200, 1600], mid: [550, 850], low: [150, 300]}
    features: [live campaigns, search tools, copywriting feedback, brand workshops, email templates, video lessons, agency internships, survey design]
  AI course:
    prices: {high: [1700, 2300], mid: [800, 1200], low: [250, 450]}
    features: [GPU access, paper readings, vision projects, language modelling, maths primers, research mentors, robotics labs, deployment guides]
  project management course:
    prices: {high: [1400, 1800], mid: [700, 1000], low: [200, 400]}
    features: [agile workshops, risk exercises, practice exams, planning software, leadership coaching, budget games, peer groups, flexible deadlines]
