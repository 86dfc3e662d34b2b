"""Notes: what a stored value needs to come back whole, beyond LangGraph's bytes, which stay as they are.

They are a dict, packed into one more item at the end of a typed value. LangGraph does not look at that item.
"""
