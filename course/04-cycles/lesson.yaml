version: 1
canister: oracle
