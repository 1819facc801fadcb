canisters:
  - name: "{{name}}"
    build:
      steps:
        - type: script
          commands:
            - cannery compile main.py -o "$ICP_WASM_OUTPUT_PATH"
