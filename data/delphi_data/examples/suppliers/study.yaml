# A register of suppliers, and a folder of reports about them.
# The insurer, its suppliers and all their documents are invented.
name: suppliers
context: An invented, mid-sized insurer reviews the suppliers that hold its customers' and staff's data.

panel:
  # Name a model here, such as `model: openai:gpt-6.2-sol`. The default is too small for decisions.
  personas: security
  adaptive: true
panels:
  finance: {personas: general}

quantities:
  - id: breach_{Vendor ID}
    for_each: register.csv
    question: What is the probability that {Name} suffers a data breach in the next twelve months?
    library: [reports/, "suppliers/{Vendor ID}/"]
  - id: loss_{Vendor ID}
    for_each: register.csv
    question: What would a breach of the {Records held} records that {Name} holds cost the insurer?
    evidence: [past-breaches.csv]
    unit: USD
    scale: log
    min: 10000
    max: 20000000
    panel: finance

risk:
  outputs:
    hit_{Vendor ID}: bernoulli(breach_{Vendor ID})
    annual_loss: sum(hit_{Vendor ID} * loss_{Vendor ID})
  headline: {output: annual_loss, unit: USD}
  appetite: {loss: 2000000, chance: 5%}
