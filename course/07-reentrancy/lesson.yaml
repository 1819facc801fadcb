version: 1
canister: vault
