"""What a model decides: the interpreter that defines it, and the compiled evaluator."""
