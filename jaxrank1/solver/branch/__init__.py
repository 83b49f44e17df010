"""The host side of branch and bound."""
