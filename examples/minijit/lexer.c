#include "lexer.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const keywords[] = {"fn", "var", "if", "else", "while", "return", "print", NULL};
static const char *const pairs[] = {"==", "!=", "<=", ">=", "<<", ">>", NULL};

static bool is_one_of(const char *text, const char *const *words)
{
    while (*words && strcmp(text, *words) != 0)
        words++;
    return *words != NULL;
}

static void skip_blanks(struct lexer *lexer)
{
    bool comment = false;
    for (; *lexer->next; lexer->next++) {
        comment = *lexer->next == '#' || (comment && *lexer->next != '\n');
        if (*lexer->next == '\n')
            lexer->at = (struct position){lexer->at.line + 1, 1};
        else if (comment || isspace((unsigned char)*lexer->next))
            lexer->at.column++;
        else
            break;
    }
}

/* A name, a keyword or a number. */
static void scan_word(const struct lexer *lexer, struct token *token)
{
    for (int i = 0; isalnum((unsigned char)lexer->next[i]) || lexer->next[i] == '_'; i++) {
        if (i == MAX_NAME)
            fail_at(lexer->file, token->at, "a word may have at most %d characters", MAX_NAME);
        token->text[i] = lexer->next[i];
    }
    token->type = is_one_of(token->text, keywords) ? TOKEN_FIXED : TOKEN_NAME;
    if (isdigit((unsigned char)token->text[0])) {
        char *end;
        errno = 0;
        token->type = TOKEN_NUMBER;
        token->value = strtoll(token->text, &end, 10);
        if (errno || *end)
            fail_at(lexer->file, token->at, "'%s' is not a 64-bit decimal number", token->text);
    }
}

static struct token scan(struct lexer *lexer)
{
    skip_blanks(lexer);
    struct token token = {.type = TOKEN_END, .at = lexer->at};
    unsigned char first = (unsigned char)*lexer->next;
    if (isalnum(first) || first == '_') {
        scan_word(lexer, &token);
    } else if (ispunct(first)) {
        token.type = TOKEN_FIXED;
        memcpy(token.text, lexer->next, 2);
        if (!is_one_of(token.text, pairs))
            token.text[1] = '\0';
    } else if (first) {
        fail_at(lexer->file, token.at, "unexpected byte 0x%02x", first);
    }
    lexer->next += strlen(token.text);
    lexer->at.column += (uint32_t)strlen(token.text);
    return token;
}

void lexer_start(struct lexer *lexer, const char *file, const char *text)
{
    *lexer = (struct lexer){.file = file, .next = text, .at = {1, 1}};
    lexer->token = scan(lexer);
}

struct token lexer_take(struct lexer *lexer)
{
    struct token taken = lexer->token;
    lexer->end = lexer->at;
    lexer->token = scan(lexer);
    return taken;
}

bool lexer_sees(const struct lexer *lexer, const char *text)
{
    return strcmp(lexer->token.text, text) == 0;
}

bool lexer_accept(struct lexer *lexer, const char *text)
{
    if (!lexer_sees(lexer, text))
        return false;
    lexer_take(lexer);
    return true;
}

void lexer_expect(struct lexer *lexer, const char *text)
{
    char quoted[16];
    snprintf(quoted, sizeof quoted, "'%s'", text);
    if (!lexer_accept(lexer, text))
        lexer_expected(lexer, quoted);
}

void lexer_expected(const struct lexer *lexer, const char *what)
{
    const struct token *token = &lexer->token;
    if (token->type == TOKEN_END)
        fail_at(lexer->file, token->at, "expected %s, but the program ends", what);
    fail_at(lexer->file, token->at, "expected %s, but found '%s'", what, token->text);
}
