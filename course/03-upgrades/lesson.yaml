version: 1
canister: guestbook
