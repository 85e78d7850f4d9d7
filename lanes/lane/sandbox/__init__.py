"""What a lane's sandbox lets its children write, and what it hides from them."""
