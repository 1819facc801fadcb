canisters:
  - name: primes
    recipe:
      type: "@dfinity/rust@v3.0.0"
      configuration:
        locked: true

  - name: explainer
    build:
      steps:
        - type: script
          commands:
            - cannery compile explainer.py -o "$ICP_WASM_OUTPUT_PATH"
