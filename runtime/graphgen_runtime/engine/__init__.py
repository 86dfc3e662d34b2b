"""graphgen's own machinery, which is private. Every other folder of the runtime mirrors one of `langgraph`."""
