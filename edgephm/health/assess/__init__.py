"""What is judged beside the gas: heat, water, the oil's tests, and whether the gas follows the load."""
