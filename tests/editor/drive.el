;;; TEMPLATE [FILE LINE]: starts the template, and prints what dap-mode shows at the stop. With a
;;; breakpoint, that is the stop after one step over its line.

(defvar stopped-frame nil)
(add-hook 'dap-stack-frame-changed-hook
          (lambda (session) (setq stopped-frame (and session (dap--debug-session-active-frame session)))))

(defun wait-for-stop ()
  (setq stopped-frame nil)
  (while (not stopped-frame)
    (accept-process-output nil 0.05)))

(let ((template (pop command-line-args-left))
      (file (pop command-line-args-left))
      (line (pop command-line-args-left)))
  (when file
    (with-current-buffer (find-file-noselect file)
      (forward-line (1- (string-to-number line)))
      (dap-breakpoint-add)))
  (dap-debug (copy-tree (cdr (assoc template dap-debug-template-configurations))))
  (wait-for-stop)
  (when file
    (dap-next (dap--cur-session))
    (wait-for-stop)))

(let ((session (dap--cur-session)))
  (dolist (frame (gethash (dap--debug-session-thread-id session)
                          (dap--debug-session-thread-stack-frames session)))
    (princ (format "frame %s %d\n" (gethash "name" frame) (gethash "line" frame))))
  (with-current-buffer (window-buffer)
    (princ (format "opened %s %d\n" (buffer-name) (line-number-at-pos))))
  (dap-disconnect session))
