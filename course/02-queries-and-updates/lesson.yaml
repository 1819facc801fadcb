version: 1
canister: poll
