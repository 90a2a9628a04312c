# A study with a library. A reader model picks the passages that bear on each question, and a
# panel sees only those. All its documents are fictional.
name: suppliers
context: A mid-sized insurer reviews the suppliers that hold its customers' and staff's data.
library: [reports/]
panel:
  personas: security
  size: 3
quantities:
  - id: breach_{Vendor ID}
    for_each: register.csv
    question: What is the probability that {Name} suffers a data breach in the next twelve months?
    library: ["suppliers/{Vendor ID}/"]
