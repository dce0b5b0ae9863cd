"""Tables as people save them. Every command reads its tables here."""
