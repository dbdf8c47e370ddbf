"""The Gymnasium worker. The build puts its text into the library, so it is never installed."""
