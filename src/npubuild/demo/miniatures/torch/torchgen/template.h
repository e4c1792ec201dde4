// A stand-in for the template that the code generator edits.
