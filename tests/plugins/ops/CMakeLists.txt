# The families share one program, as each program costs a compilation of GoogleTest's headers.
tenon_add_test(operators_test plugins)
