version: 1
canister: greeter
