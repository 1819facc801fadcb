version: 1
canister: bell
