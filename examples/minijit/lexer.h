/* Splits source text into tokens, one at a time. */
#ifndef MINIJIT_LEXER_H
#define MINIJIT_LEXER_H

#include "program.h"

enum token_type {
    TOKEN_END,
    TOKEN_NAME,
    TOKEN_NUMBER,
    TOKEN_FIXED /* keyword or punctuation */
};

struct token {
    enum token_type type;
    char text[MAX_NAME + 1];
    int64_t value;
    struct position at;
};

struct lexer {
    const char *file, *next;
    struct position at;  /* of `next` */
    struct position end; /* just after the last token that was taken */
    struct token token;  /* the one to take next */
};

void lexer_start(struct lexer *lexer, const char *file, const char *text);
struct token lexer_take(struct lexer *lexer);
bool lexer_sees(const struct lexer *lexer, const char *text);

/* Takes the token if it is `text`. Otherwise the first gives false, and the second fails. */
bool lexer_accept(struct lexer *lexer, const char *text);
void lexer_expect(struct lexer *lexer, const char *text);

_Noreturn void lexer_expected(const struct lexer *lexer, const char *what);

#endif
