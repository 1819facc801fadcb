# The Python canisters need no entry: the tests deploy their files.
canisters:
  - name: ledger
    recipe: { type: "@dfinity/rust@v3.0.0", configuration: { locked: true } }
  - name: double_withdrawal
    recipe: { type: "@dfinity/rust@v3.0.0", configuration: { locked: true } }
  - name: double_withdrawal_fixed
    recipe: { type: "@dfinity/rust@v3.0.0", configuration: { locked: true } }
  - name: dropped_guard
    recipe: { type: "@dfinity/rust@v3.0.0", configuration: { locked: true } }
  - name: dropped_guard_fixed
    recipe: { type: "@dfinity/rust@v3.0.0", configuration: { locked: true } }
  - name: stuck_lock
    recipe: { type: "@dfinity/rust@v3.0.0", configuration: { locked: true } }
  - name: stuck_lock_fixed
    recipe: { type: "@dfinity/rust@v3.0.0", configuration: { locked: true } }
