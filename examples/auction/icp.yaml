canisters:
  - name: ledger
    init_args: '(record { name = "Sardine"; symbol = "SRD"; decimals = 8; fee = 10 })'
    build:
      steps:
        - type: script
          commands:
            - cannery compile ../icrc1/ledger.py -o "$ICP_WASM_OUTPUT_PATH"

  - name: python
    init_args: {path: terms.txt}
    build:
      steps:
        - type: script
          commands:
            - cannery compile auction.py -o "$ICP_WASM_OUTPUT_PATH"

  - name: rust
    init_args: {path: terms.txt}
    recipe:
      type: "@dfinity/rust@v3.0.0"
      configuration:
        package: auction
        locked: true
