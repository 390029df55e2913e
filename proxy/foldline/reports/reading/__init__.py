"""From what is stored to the views that the admin API answers with."""
