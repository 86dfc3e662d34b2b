"""From the callables and schemas that a program supplies to the tables that its wiring runs on."""
