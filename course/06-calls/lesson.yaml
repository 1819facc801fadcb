version: 1
canister: shop
