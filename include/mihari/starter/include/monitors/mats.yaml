kind: mats
description: Use of the stock on every weight mat
timezone: Asia/Tokyo # the shop's
schedule: "0 6 * * *"

source:
  # Columns: mat_id, measured_at, weight_g.
  table: mats
  # Without a connection, the table is in the embedded warehouse that `mihari load` fills.
  # connection: my_warehouse

mats:
  error_g: 10 # a smaller change is noise, not use

# A second DAG that looks for theft within the day. `mihari serve` does that at each reading.
# intraday:
#   schedule: "*/15 * * * *"

# Rules always alert, whatever the detectors say.
rules:
  - days_without_use: 21

# Without a channel, messages are written to the outbox folder.
# slack:
#   connection: slack_default
# email:
#   connection: smtp_default
#   to: [kitchen@example.com]
