def letter(score: int) -> str:
    if score >= 50:
        return "pass"  # pass
    return "fail"  # fail


def fibonacci(number: int) -> int:
    return number if number < 2 else fibonacci(number - 1) + fibonacci(number - 2)
