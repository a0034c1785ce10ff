"""Modbus TCP for a PLC: the register map, the queue of pieces, and the server."""
