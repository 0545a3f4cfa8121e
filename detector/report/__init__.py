"""What people look at: drawn images and the HTML report."""
