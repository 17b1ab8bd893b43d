"""Finding each row's files in the folder of scans."""
