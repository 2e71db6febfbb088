"""What people see: the dashboard and the terminal."""
