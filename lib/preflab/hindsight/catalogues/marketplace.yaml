# The price bands are those of Liang et al.'s code.
version: 1
role: You are a shop assistant.
categories:
  TV:
    prices: {high: [1800, 1900], mid: [1400, 1600], low: [900, 1100]}
    features: [voice control, game mode, surround sound, wall brackets, local dimming, screen sharing, satellite input, motion smoothing]
  laptop:
    prices: {high: [1500, 1600], mid: [1200, 1400], low: [800, 1000]}
    features: [touch input, backlit keys, spare memory, card slots, metal casing, quiet fans, pen support, dedicated graphics]
  smartphone:
    prices: {high: [1000, 1100], mid: [800, 900], low: [600, 700]}
    features: [wireless charging, optical zoom, water resistance, face unlock, stereo speakers, night vision, dual SIM, tough glass]
  refrigerator:
    prices: {high: [2200, 2400], mid: [1800, 2000], low: [1400, 1600]}
    features: [crushed ice, door alarms, wine racks, rapid freezing, humidity drawers, sliding shelves, holiday mode, interior cameras]
  washer:
    prices: {high: [1500, 1600], mid: [1200, 1400], low: [900, 1100]}
    features: [steam cleaning, wool care, automatic dosing, delayed start, load sensing, fast spin, extra rinse, direct drive]
  microwave:
    prices: {high: [550, 600], mid: [450, 500], low: [350, 400]}
    features: [sensor cooking, air frying, child locks, grill heating, ceramic lining, recipe presets, silent buttons, plate warming]
  dishwasher:
    prices: {high: [900, 1000], mid: [700, 800], low: [500, 600]}
    features: [heated drying, leak detection, bottle jets, folding baskets, half loads, hidden controls, steel walls, salt warnings]
  air conditioner:
    prices: {high: [2100, 2200], mid: [1800, 2000], low: [1500, 1700]}
    features: [sleep mode, pollen filters, remote access, winter heat, weekly schedules, energy tracking, moving vents, solar power]
  vacuum:
    prices: {high: [350, 400], mid: [300, 350], low: [250, 300]}
    features: [pet brushes, room mapping, wet mopping, floor lights, spare batteries, carpet boost, dust bags, stair tools]
  coffee maker:
    prices: {high: [350, 400], mid: [300, 350], low: [250, 300]}
    features: [milk foam, bean grinding, cold brew, strength settings, pod holders, drip trays, tea programs, travel cups]
