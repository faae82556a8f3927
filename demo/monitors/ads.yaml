kind: ads
description: A simulated shop's campaigns
timezone: Asia/Tokyo
schedule: "0 8 * * *"
currency: ¥

source:
  table: ads

rules:
  - signal: cpa
    above: 1200
    series: ["Brand*"]

budgets:
  - amount: 3600000
  - {campaign: Shopping feed, amount: 850000}
  - {campaign: Brand search, amount: 500000}

summaries:
  - weekday: monday
