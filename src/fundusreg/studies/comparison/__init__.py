"""The measures, pictures and files behind `fundusreg.compare`."""
