"""From uncut conversations to turns."""
