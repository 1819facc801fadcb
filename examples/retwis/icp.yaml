# One canister for each user, all from the same source.
canisters:
  - name: alice
    init_args: '("Alice")'
    build:
      steps:
        - type: script
          commands:
            - cannery compile user.py -o "$ICP_WASM_OUTPUT_PATH"

  - name: bob
    init_args: '("Bob")'
    build:
      steps:
        - type: script
          commands:
            - cannery compile user.py -o "$ICP_WASM_OUTPUT_PATH"
