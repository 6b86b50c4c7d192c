"""What people decide about a call, and who may."""
