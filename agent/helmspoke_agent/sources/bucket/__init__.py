"""The source kind `Bucket`. `bucket` is the `Remote`, and each other module reads one service."""
