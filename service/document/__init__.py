"""The session document, declared once for the API, the command line, the simulator and the store."""
