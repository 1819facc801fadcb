"""The server of a class: students' pages and the teacher's board, in front of one network."""
