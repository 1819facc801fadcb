canisters:
  - name: collatz
    recipe:
      type: "@dfinity/rust@v3.0.0"
      configuration:
        package: collatz
        candid: collatz.did
        shrink: true
        compress: true
  - name: grades
    build:
      steps:
        - type: script
          command: cannery compile grades.py -o "$ICP_WASM_OUTPUT_PATH"
