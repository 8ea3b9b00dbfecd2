"""The read-only page: served by the daemon, or written to one file by `edgephm report`."""
