"""Work whose results and speed are checked on a device."""
