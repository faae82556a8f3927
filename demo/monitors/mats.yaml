kind: mats
description: A simulated bakery's stock
timezone: Asia/Tokyo
schedule: "0 6 * * *"

source:
  table: mats

mats:
  error_g: 10

rules:
  - days_without_use: 21
