kind: mats
description: A simulated bakery's stock
timezone: Asia/Tokyo
schedule: "0 6 * * *"
currency: ¥

source:
  table: mats

mats:
  error_g: 10
  lead_days: 3
  by_id:
    Bread flour: {tare_g: 600, price_per_kg: 320}
    Butter: {tare_g: 600, price_per_kg: 2400, reorder_point_g: 12000}
    Coffee beans: {tare_g: 600, price_per_kg: 3800, lead_days: 28}
    Milk: {tare_g: 600, price_per_kg: 240}
    Sugar: {tare_g: 600, price_per_kg: 260}
    Paper cups: {tare_g: 600, unit_weight_g: 150, unit_name: sleeve, unit_price: 180, lead_days: 18}
    Cocoa: {tare_g: 600, price_per_kg: 2900}
    Hand soap: {tare_g: 600, price_per_kg: 700}

rules:
  - days_without_use: 21
