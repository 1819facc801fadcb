canisters:
  - name: "{{name}}"
    recipe:
      type: "@dfinity/rust@v3.0.0"
      configuration:
        package: "{{name}}-canister"
