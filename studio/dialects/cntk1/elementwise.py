"""Ops that work on each element or on each sample as a whole (NonlinearityNodes.h)."""

from studio.dialects.cntk1.renamed import rename

_NAMED_ALIKE = """
    Abs Acos Asin Cosh Equal Exp Floor Greater GreaterEqual Hardmax Less LessEqual
    Log LogPlus LogSoftmax Minus Negate NotEqual Pass Plus Reciprocal Sigmoid Sin Sinh Softmax Sqrt
    StableSigmoid StopGradient StraightThrough Tanh
"""

for _name in _NAMED_ALIKE.split():
    rename(_name)

rename("RectifiedLinear", "ReLU")
rename("Cosine", "Cos")
rename("If", "Select")
rename("Clip", order=(1, 2, 0))
rename("ElementTimes", aliases=["Scale", "RowElementTimes", "ColumnElementTimes"])
rename("Dropout", defaults={"rngSeed": 0, "rngOffset": 0}, fixed={"dropoutRate": 0.0})
rename("Trace", "Pass", listed=False, __doc__="Passes its input on. CNTK also logs it.")

# CNTK 2.7 writes these into v1 files, but does not load them again.
rename("ExponentialLinearUnit", "ELU", listed=False)
for _name in ("Asinh", "Atan", "Atanh", "Gather", "Pow", "Tan"):
    rename(_name, listed=False)
