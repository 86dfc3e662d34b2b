"""Reading a node or router without running it: its source says what it does, and its live object what names mean."""
