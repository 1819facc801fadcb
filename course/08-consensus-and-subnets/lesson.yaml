version: 1
canister: till
