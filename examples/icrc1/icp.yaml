canisters:
  - name: ledger
    init_args: '(record { name = "Sardine"; symbol = "SRD"; decimals = 8; fee = 10 })'
    build:
      steps:
        - type: script
          commands:
            - cannery compile ledger.py -o "$ICP_WASM_OUTPUT_PATH"
