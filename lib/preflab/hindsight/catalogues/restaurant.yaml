# Prices are per person. The bands are those of Liang et al.'s code.
version: 1
role: You advise diners on restaurants.
categories:
  Italian restaurant:
    prices: {high: [60, 80], mid: [35, 50], low: [18, 28]}
    features: [fresh pasta, stone ovens, wine tastings, garden seating, house gelato, truffle dishes, valet parking, opera nights]
  Mediterranean restaurant:
    prices: {high: [60, 80], mid: [35, 50], low: [18, 28]}
    features: [sea views, meze platters, grilled octopus, rooftop tables, olive tastings, vegan mains, warm flatbread, folk dancing]
  Japanese restaurant:
    prices: {high: [80, 100], mid: [45, 60], low: [20, 30]}
    features: [counter seats, tatami rooms, sake pairings, handmade soba, bento lunches, tea ceremonies, fresh wasabi, tempura courses]
  Mexican restaurant:
    prices: {high: [45, 60], mid: [25, 35], low: [12, 20]}
    features: [corn tortillas, live mariachi, mezcal flights, tableside guacamole, patio heaters, fish tacos, mole sauces, late hours]
  American restaurant:
    prices: {high: [55, 75], mid: [30, 45], low: [15, 25]}
    features: [aged steaks, craft beer, weekend brunch, smoked ribs, sports screens, play areas, thick shakes, booth seating]
  Indian restaurant:
    prices: {high: [50, 65], mid: [28, 40], low: [12, 22]}
    features: [tandoor grills, thali sets, halal meat, lunch buffets, mild curries, crisp dosas, mango lassi, home delivery]
  Chinese restaurant:
    prices: {high: [55, 70], mid: [30, 45], low: [15, 25]}
    features: [dim sum, roast duck, pulled noodles, banquet halls, hot pot, soup dumplings, round tables, seafood tanks]
  French restaurant:
    prices: {high: [90, 120], mid: [50, 70], low: [25, 35]}
    features: [cheese carts, tasting menus, fresh oysters, piano music, cellar tours, house pastries, terrace dining, coat service]
  Thai restaurant:
    prices: {high: [50, 70], mid: [30, 45], low: [15, 25]}
    features: [papaya salad, sticky rice, river views, cooking classes, floor cushions, coconut desserts, allergy menus, street snacks]
  Korean restaurant:
    prices: {high: [60, 80], mid: [35, 50], low: [20, 30]}
    features: [table barbecue, house kimchi, karaoke rooms, fried chicken, tofu stews, soju cocktails, side refills, wheelchair access]
