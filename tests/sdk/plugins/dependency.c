/* An ordinary shared library. */

int dependency_status(void) { return 0; }
