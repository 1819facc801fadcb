"""The emulator behind `cannery`: its Rust core and the served network. Nothing here is public."""
