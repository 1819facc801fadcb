"""`cannery-pocket-ic`: the PocketIC server's REST API, with a `Network` for each instance."""
